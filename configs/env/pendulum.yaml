# Classic control: swing a pendulum up and hold it.
id: Pendulum-v1
