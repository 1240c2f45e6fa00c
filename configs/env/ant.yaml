# MuJoCo: a quadruped walks.
id: Ant-v5
