"""Sound and speech features, on real speech respliced word by word into a longer story. Responses are simulated."""

import mne
import numpy as np
import pandas as pd
import pytest
import soundfile
import torch
import transformers
from builders import edit, table
from scipy.signal import fftconvolve, hilbert, resample_poly
from scipy.stats import zscore

import unshallow as us
from unshallow.io.writing import write_table

RATE, OFFSET = 100, 3.0


@pytest.fixture(scope="module")
def speech(data, tmp_path_factory):
    """A folder with the story and its sound; its words; the sound's envelope; and features of each spoken word."""
    folder, rng = tmp_path_factory.mktemp("speech"), np.random.default_rng(0)
    samples, rate = soundfile.read(data / "alice-audio/DownTheRabbitHoleFinal_SoundFile12.wav")
    samples = resample_poly(samples, 16_000, rate)
    spoken = pd.read_csv(data / "alice-audio/AliceChapterOne-EEG.csv").query("Segment == 12")
    clips = [samples[round(word.onset * 16_000) : round(word.offset * 16_000)] for word in spoken.itertuples()]
    order = rng.integers(len(clips), size=900)
    lengths = np.array([len(clips[place]) for place in order]) / 16_000
    words = pd.DataFrame({"word": spoken.Word.to_numpy()[order], "onset": lengths.cumsum() - lengths})
    words["offset"] = lengths.cumsum()
    story = np.concatenate([clips[place] for place in order])
    soundfile.write(folder / "story.wav", story, 16_000)
    write_table(words, folder / "story.tsv")
    envelope = resample_poly(np.abs(hilbert(story, 2**23)[: len(story)]), RATE, 16_000)
    loudness = zscore([clip.std() for clip in clips])
    features = np.column_stack([loudness + 0.3 * rng.normal(size=len(clips)), rng.normal(size=len(clips))])[order]
    np.save(folder / "own.npy", features)
    return folder, words, envelope, features


def test_the_envelope_is_that_of_the_analytic_signal(speech):
    folder, _, envelope, _ = speech
    ours = us.sound_features(folder / "story.wav", RATE).envelope.to_numpy()
    by_shift = [np.corrcoef(np.roll(ours, shift)[:20_000], envelope[:20_000])[0, 1] for shift in (-1, 0, 1)]
    assert by_shift[1] == max(by_shift) > 0.97


def study_of(speech, folder, recording):
    study = folder / "study.toml"
    study.write_text(
        f'[[recordings]]\nwords = "{speech[0]}/story.tsv"\naudio = "{speech[0]}/story.wav"\noffset = {OFFSET}\n'
        f'features = {{own = "{speech[0]}/own.npy"}}\n{recording}\n'
        "[encoding]\nwindow = [0, 0.75]\nrate = 16\nsurrogates = 199\ncovariates = []\n"
    )
    return study


def responsive(study):
    return table(us.run(study, until="encode"), "channels").query("responsive").channel.tolist()


def drives(speech):
    """(cause, sample) on the recording's clock: the envelope, a planted level, and the mere onsets of words."""
    _, words, envelope, features = speech
    places = np.rint(words.onset * RATE).astype(int)
    trains = [np.bincount(places, weights, len(envelope)) for weights in (features[:, 1], None)]
    return np.pad([envelope, *trains], [(0, 0), (int(OFFSET * RATE), 25 * RATE)])


def test_sound_takes_a_channel_that_follows_the_envelope_at_every_lag(speech, tmp_path):
    (folder, words, _, features), times = speech, np.arange(0, 0.6, 1 / RATE)
    response = np.exp(-0.5 * ((times - 0.1) / 0.03) ** 2) - 0.6 * np.exp(-0.5 * ((times - 0.3) / 0.08) ** 2)
    signals = zscore([np.convolve(drive, response)[: len(drive)] for drive in drives(speech)], axis=1)
    evoked = signals[[0, 1, 1, 2]] + signals[0] * [[0], [0], [1], [0]]
    signals = evoked + 2 * np.random.default_rng(0).normal(size=evoked.shape)
    raw = mne.io.RawArray(signals, mne.create_info(["sound", "level", "both", "onsets"], RATE, "ecog"), verbose="error")
    raw.set_annotations(mne.Annotations([50], [5], ["BAD_noise"]))
    raw.save(tmp_path / "sub-1_raw.fif", verbose="error")
    study = study_of(speech, tmp_path, 'data = "sub-1_raw.fif"\nchannels = ["sound", "level", "both"]')
    assert responsive(study) == ["sound", "level", "both"]
    edit(study, "covariates = []", 'covariates = ["sound"]')
    assert responsive(study) == ["level", "both"]

    cleaned = us.without_sound(raw, words, folder / "story.wav", offset=OFFSET)
    # Onsets go with rises in loudness, but a response to them is not the sound's.
    taken_out = ((raw.get_data() - cleaned.get_data()) * evoked).mean(1)  # as a share of each response
    assert taken_out[0] > 0.98 and abs(taken_out[3]) < 0.05
    epochs = us.word_epochs(cleaned.drop_channels("onsets"), words, window=(0, 0.75), rate=16, offset=OFFSET)
    in_memory = us.encode({"own": features}, epochs, surrogates=199)
    assert in_memory.responsive.values.ravel().tolist() == [False, True, True]


def test_sound_takes_a_region_that_follows_the_envelope(speech, tmp_path):
    from nilearn.glm.first_level import glover_hrf

    response = glover_hrf(1.0, oversampling=RATE)
    series = zscore([fftconvolve(drive, response)[: len(drive) : RATE // 2] for drive in drives(speech)[:2]], axis=1).T
    for person in (1, 2):  # the second scan ends sooner, so the mean has fewer volumes
        noisy = series + 0.5 * np.random.default_rng(person).normal(size=series.shape)
        np.save(tmp_path / f"sub-{person}.npy", noisy[: -10 * person])
    study = study_of(speech, tmp_path, 'data = "sub-*.npy"\nrepetition_time = 0.5\nchannels = ["sound", "level"]')
    edit(study, "covariates = []", "average = true\ncovariates = []")
    assert responsive(study) == ["sound", "level"] * 3
    edit(study, "covariates = []", 'covariates = ["envelope"]')
    assert responsive(study) == ["level"] * 3


def test_speech_states_are_the_encoders_own_over_each_word(tmp_path):
    sizes = {"encoder_layers": 2, "decoder_layers": 1, "encoder_attention_heads": 1, "decoder_attention_heads": 1}
    config = transformers.WhisperConfig(d_model=8, encoder_ffn_dim=8, decoder_ffn_dim=8, init_std=0.3, **sizes)
    whisper, extractor = transformers.WhisperModel(config).eval(), transformers.WhisperFeatureExtractor()
    for part in (whisper, extractor):
        part.save_pretrained(tmp_path / "whisper")
    rng = np.random.default_rng(0)
    samples = rng.normal(size=45 * 16_000) * np.repeat(rng.uniform(0, 0.1, 450), 1600)
    samples = (samples - samples.mean()).astype(np.float32)
    soundfile.write(tmp_path / "story.wav", samples, 16_000, "FLOAT")
    # State k is centred on k / 50 s, so the words below cover whole states.
    words = pd.DataFrame({"word": "word", "onset": 0.4 * np.arange(1, 110) - 0.01})
    words["offset"] = words.onset + 0.2
    responses = us.word_responses(rng.normal(size=len(words)), words)
    ours = us.event_features(responses, ["speech"], audio=tmp_path / "story.wav", speech_model=tmp_path / "whisper")
    for word, start in ((3, 0), (60, 15), (105, 35)):
        heard = extractor(samples[start * 16_000 :][:480_000], sampling_rate=16_000, return_tensors="pt")
        with torch.no_grad():
            states = whisper.encoder(heard.input_features).last_hidden_state[0]
        first = 20 * (word + 1) - 50 * start
        np.testing.assert_allclose(ours[word], states[first : first + 10].mean(0), atol=1e-3)

    write_table(words, tmp_path / "story.tsv")
    np.save(tmp_path / "sub-1.npy", np.vstack([[0], zscore(ours.values[:, :1])]) + 0.1 * rng.normal(size=(110, 1)))
    study = tmp_path / "study.toml"
    study.write_text(
        '[[recordings]]\nwords = "story.tsv"\ndata = "sub-1.npy"\naudio = "story.wav"\n'
        "repetition_time = 0.4\ndelays = [0]\n"
        '[features]\nlevels = ["speech", "edges"]\nspeech_model = "whisper"\n[encoding]\nsurrogates = 99\ngap = 0\n'
    )
    assert table(us.run(study, until="encode"), "channels").set_index("level").peak_r["speech"] > 0.7
    soundfile.write(tmp_path / "story.wav", samples[:160_000], 16_000)
    with pytest.raises(us.UnshallowError, match=r"lasts 10.0 s, but the words run from 0.4 to 43.6 s"):
        us.run(study)
