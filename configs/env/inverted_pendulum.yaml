# MuJoCo: balance a pole on a cart.
id: InvertedPendulum-v5
