"""The keys that say how to read a file of scores, which a study, a plan and `quantify` all take."""

from simstudy._io.item_files import ItemFormat
from simstudy._schema.keys import CountColumn, Encoding, Keys, LabelColumn, PosLabel, Text, described


class ScoreReadingKeys(Keys):
    """Each subclass adds `weight_column`, as only `quantify` can use weights."""

    score_column: Text = described(
        ItemFormat.score_column,
        "The column with the scores or predicted labels. With a column per class, the start of their names.",
    )
    label_column: LabelColumn = ItemFormat.label_column
    count_column: CountColumn = None
    pos_label: PosLabel = None
    encoding: Encoding = ItemFormat.encoding
