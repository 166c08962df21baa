"""The study file that `simulate` writes."""

import numpy as np
import soundfile
from builders import edit, invoke


def test_a_study_with_sound_and_a_mean_over_people_can_be_simulated(study, tmp_path):
    soundfile.write(study.parent / "story.wav", np.random.default_rng(0).uniform(-0.1, 0.1, 16_000 * 300), 16_000)
    edit(study, "[encoding]", 'audio = "story.wav"\n[encoding]\naverage = true\ncovariates = ["sound"]')
    invoke("simulate", study, "--out", tmp_path / "new", "--participants", 2, "--channels", 4)
    invoke("check", tmp_path / "new/study.toml")
