# Linear in random Fourier features.
_target_: fourier.FourierPolicy
features: 100
bandwidth: 2.0  # larger is smoother
