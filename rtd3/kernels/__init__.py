"""Loops on arrays that Numba compiles, and the written-out gradients of the layers made of them.

Nothing here imports torch or the rest of rtd3. Each layer's definition is its module in `nets`.
"""
