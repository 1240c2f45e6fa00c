# MuJoCo: a three-link snake swims forwards.
id: Swimmer-v5
