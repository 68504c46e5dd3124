"""Transcripts, their genes and their lengths, from a GTF file."""

import os
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from celltally._utils.errors import InputError

from .text_files import open_text

_BLOCK_CHARACTERS = 1 << 24
_SUFFIXES = {".gtf", ".gff", ".gff3"}
_ATTRIBUTES = {"transcript": "transcript_id", "gene": "gene_id", "symbol": "(?:gene_name|gene)"}


def is_gtf(source: Any) -> bool:
    is_path = isinstance(source, str | os.PathLike)
    return is_path and bool(_SUFFIXES.intersection(map(str.lower, Path(source).suffixes[-2:])))


def read_transcripts(path: Any) -> pd.DataFrame:
    """The columns transcript, gene, symbol (else the gene again) and length, the sum of exons."""
    parts = []
    with open_text(Path(path).expanduser()) as (text, _):
        while lines := text.readlines(_BLOCK_CHARACTERS):
            try:
                parts.append(_exons([line for line in lines if "\texon\t" in line]))
            except pa.ArrowInvalid, IndexError:
                raise InputError(f"{path} has an exon line without a GTF's nine fields") from None
    exons = pa.concat_tables([_exons([]), *parts])
    summed = exons.group_by(list(_ATTRIBUTES), use_threads=False).aggregate([("length", "sum")])
    transcripts = summed.to_pandas().rename(columns={"length_sum": "length"})
    transcripts = transcripts.dropna(subset=["transcript", "gene"])
    if transcripts.empty:
        raise InputError(f"{path} has no exons with a gene_id and a transcript_id; give a GTF file")
    return transcripts.fillna({"symbol": transcripts["gene"]})


def _exons(lines: list[str]) -> pa.Table:
    fields = pc.split_pattern(
        pa.array([line for line in lines if line[0] != "#"], pa.string()), "\t"
    )
    start, end = (pc.list_element(fields, at).cast(pa.int64()) for at in (3, 4))
    attributes = pc.list_element(fields, 8)
    columns = {
        name: pc.struct_field(pc.extract_regex(attributes, rf'\b{key}[ =]"?(?P<v>[^";\n]+)'), 0)
        for name, key in _ATTRIBUTES.items()
    }
    return pa.table({**columns, "length": pc.add(pc.subtract(end, start), 1)})
