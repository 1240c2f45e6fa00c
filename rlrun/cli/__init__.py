"""The entry point and its verbs: the only code that knows Hydra."""
