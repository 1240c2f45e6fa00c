# Classic control: balance a pole by pushing left or right.
id: CartPole-v1
