"""Study files, read and written."""

import os
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from studyspec.errors import DoeplanError
from studyspec.study import Study, parse_study
from studyspec.wording import plain
from worksheets.files import decode, read_bytes

LARGEST_STUDY_FILE = 1_000_000

StudySource = str | os.PathLike[str] | Mapping[str, Any] | Study


def load_study(source: StudySource) -> Study:
    if isinstance(source, Study):
        return source
    if isinstance(source, Mapping):
        return parse_study(source)
    return study_from_toml(read_bytes(Path(source), LARGEST_STUDY_FILE), Path(source).name)


def study_from_toml(content: bytes, name: str) -> Study:
    try:
        return parse_study(tomllib.loads(decode(content, name)), name)
    except DoeplanError:
        raise
    except (ValueError, RecursionError) as error:
        raise DoeplanError(
            f"{name} is not valid TOML: {error}. Check that line for a missing quote, comma or bracket; "
            "a name with spaces needs quotes, and decimals take a point."
        ) from None


def study_to_toml(study: Study) -> str:
    import tomli_w

    return tomli_w.dumps(_tidy(study.to_dict()))


def _tidy(value: Any) -> Any:
    """Whole numbers without their ".0"."""
    if isinstance(value, dict):
        return {key: _tidy(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_tidy(item) for item in value]
    return plain(value) if isinstance(value, float) and value.is_integer() else value
