"""Gymnasium's vector environments, which step many copies of a task in one call.

`reading` checks what one returns, and `copies` makes the three autoreset modes alike. `resumable`
saves it, and `trial` finds out whether that is exact. `adapters` shows it to the collector as rows,
and to a camera as one environment. `factory` makes all of these.
"""
