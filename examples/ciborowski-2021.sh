#!/usr/bin/env bash
# Ciborowski et al. (2021): nine emotions of film music, and their colours.
# Reads DATA/soundtracks and DATA/survey. Without DATA/survey, it simulates one with fixtures/make_survey.py.
# CNN=inception_v3, or another backbone, also scores the paper's network; that needs the cnn extra, and hours on a CPU.
# See docs/papers.md.
set -euo pipefail
[ $# -eq 2 ] || { echo "usage: $0 DATA OUT" >&2; exit 2; }
data=$(cd "$1" && pwd)
fixtures=$(cd "$(dirname "$0")/../fixtures" && pwd)
mkdir -p "$2" && cd "$2"

survey=$data/survey
if [ ! -d "$survey" ]; then
  survey=survey
  python3 "$fixtures/make_survey.py" survey
fi

# Tables 4, 6 and 7: moods as emotions, the moods that cannot be told apart, and emotions against colours.
for result in moods pairs colours; do
  muemo ratings "$survey/survey.csv" --anchors "$survey/anchors.csv" --result $result -o $result.csv
  muemo plot $result.csv -o $result.png
done

# The listeners' eight ratings of each film clip become nine shares, by the rule in docs/film.md.
clips=$data/soundtracks/audio
muemo classify-film "$data/soundtracks/ratings.csv" -o shares.csv
muemo select "$data/soundtracks/ratings.csv" --drop design_class,valence,energy,tension,anger,fear,happy,sad,tender |
  muemo merge - shares.csv -o labels.csv

# Tables 10 and 11: the top emotion, the top three and the cosine, on albums that were not heard in training.
scoring=(--labels labels.csv --target 'share_*' --fold-column fold)
muemo extract-audio "$clips" --resume -o audio.parquet
muemo crossval audio.parquet "${scoring[@]}" --learner kernel,ridge -o scores.csv
muemo plot scores.csv -o scores.png
if [ -n "${CNN:-}" ]; then
  muemo crossval "$clips" "${scoring[@]}" --learner cnn --backbone "$CNN" --checkpoints checkpoints -o cnn-scores.csv
fi

# Table 12 and Figure 12: the top three of the clips in fold 1, from a model trained on the other folds.
muemo merge audio.parquet labels.csv -o clips.parquet
muemo select clips.parquet --where 'fold != 1' | muemo train --target 'share_*' -o shares.muemo
muemo select clips.parquet --where 'fold = 1' -o held-out.parquet
muemo classify-film held-out.parquet --model shares.muemo --plot top-three.png -o top-three.csv
