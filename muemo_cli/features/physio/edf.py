"""EDF, EDF+ and BDF files, through edfio."""

import warnings
from functools import partial
from pathlib import Path
from typing import Any

import edfio
import numpy as np

from muemo_cli.arrays import Array
from muemo_cli.errors import MuemoError
from muemo_cli.features.physio.recording import Channel, Marker, Recording, check_size
from muemo_cli.tables.files import unpack

_HEADER_BYTES = 256
_TRIGGER_BITS = 0xFFFF
"""Of BioSemi's Status channel. The higher bits report on the amplifier."""


def read_edf(path: Path) -> Recording:
    """The channels and annotations of an EDF, EDF+ or BDF file, gzipped or not."""
    data = unpack(path.read_bytes())
    if len(data) < _HEADER_BYTES or not data.startswith((b"0", b"\xffBIOSEMI")):
        raise MuemoError("this is not an EDF or BDF file")
    read = edfio.read_edf if data.startswith(b"0") else edfio.read_bdf
    try:
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            file: Any = read(data, header_encoding="latin-1")
        # A count of -1 records is allowed while recording; with any other, a warning means that data is missing.
        if caught and int(data[236:244]) != -1:
            raise MuemoError("the file is cut off: it holds less than its header says; copy it again")
        if file.reserved.endswith("+D") and not file.is_continuous:
            raise MuemoError("the recording has pauses (EDF+D); split it into continuous files, as EDFbrowser can")
        markers = [Marker(note.onset, note.text.strip(), note.duration or None) for note in file.annotations]
        channels = []
        for number, own in enumerate(file.signals, 1):
            size = own.samples_per_data_record * file.num_data_records
            check_size(size, seconds=file.duration, channels=file.num_signals)
            samples = partial(_samples, own)
            channels.append(Channel(own.label, own.physical_dimension, own.sampling_frequency, size, samples, number))
    except (ValueError, LookupError, ArithmeticError) as error:
        raise MuemoError(f"the EDF header is damaged or cut off ({error})") from error
    return Recording(channels, markers)


def _samples(signal: Any) -> Array:
    if isinstance(signal, edfio.BdfSignal) and signal.label == "Status":
        return (signal.digital & _TRIGGER_BITS).astype(np.float32)
    if signal.digital_min == signal.digital_max or signal.physical_min == signal.physical_max:
        raise MuemoError(f"the channel {signal.label} has no scale in the header; export the file again")
    return signal.data.astype(np.float32)
