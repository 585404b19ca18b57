"""Statistics of raters and their answers, as pure functions of arrays. An undefined value is NaN."""
