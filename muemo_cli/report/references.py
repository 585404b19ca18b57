"""The works that a methods paragraph may cite, by the short form in which it cites them."""

REFERENCES = {
    "Bogdanov et al., 2013": "Essentia: An audio analysis library for music information retrieval. ISMIR.",
    "Breiman, 2001": "Random forests. Machine Learning, 45(1).",
    "Chen & Guestrin, 2016": "XGBoost: A scalable tree boosting system. KDD.",
    "Ciborowski et al., 2021": "Classifying emotions in film music: A deep learning approach. Electronics, 10(23).",
    "Eerola, 2011": (
        "Are the emotions expressed in music genre-specific? An audio-based evaluation of datasets spanning "
        "classical, film, pop and mixed genres. Journal of New Music Research, 40(4)."
    ),
    "Geurts et al., 2006": "Extremely randomized trees. Machine Learning, 63(1).",
    "Lartillot & Toiviainen, 2007": "A Matlab toolbox for musical feature extraction from audio. DAFx.",
    "McFee et al., 2015": "librosa: Audio and music signal analysis in Python. SciPy.",
    "Pedregosa et al., 2011": "Scikit-learn: Machine learning in Python. Journal of Machine Learning Research, 12.",
    "Raffel & Ellis, 2014": "Intuitive analysis, creation and manipulation of MIDI data with pretty_midi. ISMIR.",
    "Vempala & Russo, 2018": (
        "Modeling music emotion judgments using machine learning methods. Frontiers in Psychology, 8."
    ),
    "Wang et al., 2022": (
        "Comparison and analysis of acoustic features of Western and Chinese classical music emotion recognition "
        "based on V-A model. Applied Sciences, 12(12)."
    ),
    "Xu et al., 2021": (
        "Using machine learning analysis to interpret the relationship between music emotion and lyric features. "
        "PeerJ Computer Science, 7."
    ),
}
