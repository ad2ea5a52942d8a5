"""Write the keys that ``python -m simstudy --help`` lists. Run it after changing a key or a distortion."""

from simstudy._config.files import BUILT_IN
from simstudy._schema.study_keys import StudyConfig

if __name__ == "__main__":
    (BUILT_IN / "keys.txt").write_text(StudyConfig.help(), encoding="utf-8")
