"""Small MIDI files for tests, written with mido."""

import mido

TICKS = 480


def tempo(beat, bpm):
    return beat, mido.MetaMessage("set_tempo", tempo=mido.bpm2tempo(bpm))


def metre(beat, numerator, denominator):
    return beat, mido.MetaMessage("time_signature", numerator=numerator, denominator=denominator)


def program(beat, number, channel=0):
    return beat, mido.Message("program_change", program=number, channel=channel)


def control(beat, number, value, channel=0):
    return beat, mido.Message("control_change", control=number, value=value, channel=channel)


def note(beat, pitch, length=1, velocity=80, channel=0):
    """A note's events. With a length of None it is never released."""
    on = beat, mido.Message("note_on", note=pitch, velocity=velocity, channel=channel)
    return [on] if length is None else [on, (beat + length, mido.Message("note_off", note=pitch, channel=channel))]


def line(pitches, step=1, length=None, start=0, **more):
    """Notes or chords, one after another."""
    return [
        event
        for index, chord in enumerate(pitches)
        for pitch in ([chord] if isinstance(chord, int) else chord)
        for event in note(start + index * step, pitch, length or step, **more)
    ]


def save(path, *tracks, ticks=TICKS, form=1):
    """A file with a track for each list of (beat, message). Simultaneous events keep their order."""
    file = mido.MidiFile(type=form, ticks_per_beat=ticks)
    for events in tracks:
        track, now = file.add_track(), 0
        for beat, message in sorted(events, key=lambda event: event[0]):
            track.append(message.copy(time=round(beat * ticks) - now))
            now = round(beat * ticks)
    file.save(path)
    return path


SCALE = [60, 62, 64, 65, 67, 69, 71, 72]
MAJOR_CADENCE = [(48, 64, 67), (53, 60, 69), (55, 62, 71), (48, 64, 67)]
MINOR_CADENCE = [(48, 63, 67), (53, 60, 68), (55, 62, 71), (48, 63, 67)]
