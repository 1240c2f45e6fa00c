# MuJoCo: balance two joined poles on a cart.
id: InvertedDoublePendulum-v5
