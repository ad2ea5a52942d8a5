"""The Hydra configs that ship with simstudy."""
