"""Run the Continuous Sweep paper's experiment on a LeQua folder: ``python -m simstudy.lequa --help``."""

if __name__ == "__main__":
    from simstudy._cli import _lequa, _shell

    _shell.run(_lequa.main)
