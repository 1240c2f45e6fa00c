# A network fits returns best on a fixed scale. Least squares is blind to the scale.
env:
  normalize_reward: true
