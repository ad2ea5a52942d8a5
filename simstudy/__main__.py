"""Run a study: ``python -m simstudy --help``."""

if __name__ == "__main__":
    from simstudy._cli import _shell, _study

    _shell.run(_study.main, "What was finished is kept: run the same command again to continue.")
