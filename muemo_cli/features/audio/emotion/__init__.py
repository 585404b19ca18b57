"""The descriptors of the `emotion` set, by musical element. None depends on the recording level."""
