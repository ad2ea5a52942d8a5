"""Draw a study's figures, tables and report again: ``python -m simstudy.report --help``."""

if __name__ == "__main__":
    from simstudy._cli import _report, _shell

    _shell.run(_report.main)
