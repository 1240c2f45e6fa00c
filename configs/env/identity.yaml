# Built in: echo the number shown, 100 times. The return is the percentage right.
id: rlrun/Identity-v0
kwargs:
  n: 10  # how many different numbers can be shown
