# Classic control: swing two links above a line.
id: Acrobot-v1
