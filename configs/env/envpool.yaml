# EnvPool's simulators, stepped on its own threads. Needs the envpool extra.
_target_: rlrun.parts.EnvPool
id: CartPole-v1
