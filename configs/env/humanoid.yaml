# MuJoCo: a humanoid walks.
id: Humanoid-v5
