# DeepMind's behaviour suite: small tasks that each test one ability. Needs the bsuite extra.
_target_: rlrun.parts.Bsuite
id: catch/0  # EXPERIMENT/SETTING
