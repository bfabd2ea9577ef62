"""The PettingZoo and batch environments, and the tables on which `fantan_env.gym` is built."""
