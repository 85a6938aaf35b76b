"""Tuned kernels for NVIDIA GPUs: cuDNN's convolutions, and CUDA C++ of our own in source/.

A binder has a portable kernel's name and arguments, after a `Workspace`. It returns launches that
have that kernel's effect, or None for a case that it leaves to the portable one. Launches allocate
nothing and never wait for the GPU, so a CUDA graph can replay them.
"""
