# Classic control: rock a weak car up a hill.
id: MountainCar-v0
