#!/usr/bin/env bash
# Vempala and Russo (2018): are judgements of emotion told by the music, by the listener's body, or by both?
# Reads DATA/hku956 and DATA/study. Without DATA/study, it simulates one with fixtures/make_study.py.
# QUICK=1 trains for less long. See docs/papers.md.
set -euo pipefail
[ $# -eq 2 ] || { echo "usage: $0 DATA OUT" >&2; exit 2; }
data=$(cd "$1" && pwd)
fixtures=$(cd "$(dirname "$0")/../fixtures" && pwd)
mkdir -p "$2" && cd "$2"

[ -n "${QUICK:-}" ] && effort=(--param steps=50 --param n_estimators=5) || effort=(--param steps=3000)
study=$data/study
if [ ! -d "$study" ]; then
  study=study
  [ -f study/planted.csv ] || python3 "$fixtures/make_study.py" study
fi

# Twelve audio features for each bar, five bodily ones against the 20 s before, and ratings: all averaged by excerpt.
muemo extract-audio "$study/stimuli" "$study/midi" --set mir12 --bars --summarise --resume -o audio.parquet
muemo extract-physio "$study/recordings" --trigger Trigger --playlist "$study/playlist.csv" --baseline 20 \
  --average-participants --resume -o physio.parquet
muemo ratings "$study/ratings.csv" -o labels.csv
body=$(printf 'physio_%s_change,' heart_rate respiration_rate scl zygomaticus corrugator)
muemo merge audio.parquet physio.parquet labels.csv | muemo select --features "audio_*,${body%,}" -o excerpts.parquet

# Initial analyses: correlations with the ratings.
muemo explain excerpts.parquet --result correlations -o correlations.csv
muemo plot correlations.csv -o correlations.png

# Table 3: three learners on each side, after dropping the audio features that correlate above 0.8.
muemo reduce excerpts.parquet --features 'audio_*' --method correlation -o reduced.parquet
muemo crossval reduced.parquet --learner mlp,stepwise,forest "${effort[@]}" --feature-groups audio,physio -o scores.csv
muemo plot scores.csv --metric rmse -o scores.png

# The two committee machines, and each side's share.
for combine in average regression; do
  muemo crossval reduced.parquet --learner committee "${effort[@]:0:2}" --param combine=$combine \
    -o committee-$combine.csv
done

# Real bodies and real felt ratings, but no music: wrist pulse and skin conductance.
unzip -qn "$data/hku956/signals.zip" -d signals
muemo extract-physio 'signals/{participant}/{signal}/{trial}_{id}.csv' --rate ppg=64,eda=4 --resume -o wrist.parquet
muemo select "$data/hku956/ratings.csv" --drop valence,arousal \
  --rename participant_id=participant,song_no=trial,valence_rating=valence,arousal_rating=arousal -o felt.csv
felt=(wrist.parquet --labels felt.csv --learner mlp,stepwise,forest "${effort[@]}")
muemo crossval "${felt[@]}" --group participant -o felt-new-listeners.csv
muemo crossval "${felt[@]}" --group id -o felt-known-listeners.csv
muemo plot felt-new-listeners.csv -o felt-new-listeners.png
