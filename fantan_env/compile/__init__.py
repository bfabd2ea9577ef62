"""How this project calls Numba: the decorators, the cache, the faster pipeline and threads."""
