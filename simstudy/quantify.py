"""Estimate the prevalence in score files: ``python -m simstudy.quantify --help``."""

if __name__ == "__main__":
    from simstudy._cli import _quantify, _shell

    _shell.run(_quantify.main)
