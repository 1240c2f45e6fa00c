# MuJoCo: one leg hops forwards.
id: Hopper-v5
