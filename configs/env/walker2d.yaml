# MuJoCo: a planar biped walks.
id: Walker2d-v5
