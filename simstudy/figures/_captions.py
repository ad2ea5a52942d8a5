"""Captions in two lengths: whole, to stand alone, and brief, beside a methods text that has all they share."""

from collections.abc import Iterable


class Caption(str):
    """Some sentences in full. Plain text among them belongs to both lengths.

    Attributes
    ----------
    brief : str
        What a brief caption keeps of them.
    general : tuple of str
        Those that hold for many exhibits, and that the methods text does not have already.
    heading : str
        The first sentence, for a list of exhibits.
    """

    brief: str
    general: tuple[str, ...]
    heading: str

    def with_sentence(self, old: str, new: str) -> "Caption":
        caption = caption_part(self.replace(old, new), self.brief.replace(old, new), self.general)
        caption.heading = self.heading
        return caption


def caption_part(whole: str, brief: str = "", general: Iterable[str] = ()) -> Caption:
    """By default, a part is left out of a brief caption, as the methods text says as much."""
    part = Caption(whole)
    part.brief, part.general, part.heading = brief, tuple(filter(None, general)), (brief or whole).removesuffix(".")
    return part


def general(sentence: str) -> Caption:
    """Mark a sentence that a document needs only once."""
    return caption_part(sentence, general=[sentence])


def joined(*sentences: str) -> Caption:
    parts = [own if isinstance(own, Caption) else caption_part(own, own) for own in sentences if own]
    caption = caption_part(
        " ".join(parts),
        " ".join(own.brief for own in parts if own.brief),
        dict.fromkeys(sentence for own in parts for sentence in own.general),
    )
    caption.heading = parts[0].heading if parts else ""
    return caption
