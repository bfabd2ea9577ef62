"""How this project calls Numba: the decorators, two ways to compile, the cache and threads."""
