"""The keys of a study, with their types and ranges. Pydantic checks them, and nothing here knows Hydra."""
