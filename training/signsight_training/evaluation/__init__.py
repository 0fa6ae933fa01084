"""`signsight eval`: a model's answers on labelled data, judged, scored and shown."""
