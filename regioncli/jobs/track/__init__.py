"""The `track-roi` job. `job` plans and reports; `run` tracks one clip, and only it loads the trackers."""
