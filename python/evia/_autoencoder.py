"""The model itself, for tables and images."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from ._arrays import as_numbers, path_or_numbers
from ._errors import SettingError
from ._estimator import StrPath, documented
from ._generative import Generative
from ._input import Input
from ._request import RandomState, count
from ._sklearn import TransformerMixin


@documented
@dataclass(eq=False, repr=False, kw_only=True)
class Autoencoder(TransformerMixin, Generative):
    """An autoencoder that infers a posterior distribution over its latents, for tables and images.

    X is a frame, an array [N, D] of rows, an array [N, H, W] or [N, H, W, C] of images, or the path of anything that
    the command line reads. NaN marks a missing value. Results are in X's own units.

    Parameters
    ----------
    latent : int, optional
        The number of latent dimensions. The default depends on the data.
    rules, fill : list, optional
        For a table, as in `Imputer`.
    size : int or (int, int), optional
        Resize images to a square with this side, or to this height and width.
    crop : bool, default False
        Centre-crop images with a different aspect ratio instead of stretching them.

    Attributes
    ----------
    rules_ : list of str
        The rules that a table's fills and samples keep.
    sample_auc_ : float
        How well a classifier tells a table's samples from held-out rows: 0.5 is not at all, and 1 always.
    history_ : dict of arrays
        The training metrics, by `step`.
    health_ : dict
        The sampler's diagnostics on held-out rows, such as its acceptance rate. `report` explains them.
    """

    size: int | tuple[int, int] | None = None
    crop: bool = False

    def fit(self, X: Any, y: None = None) -> Self:
        """Trains on X."""
        given = Input(X)
        job, request = self._begin(given, latent=self.latent)
        request.frame(self.size, self.crop)
        with job:
            model, _, state = self._train(job, given, request)
        self._adopt(model, state)
        return self

    def transform(self, X: Any) -> Any:
        """Each row's posterior mean in the latent space, as [N, d]. A frame gives a frame with the same index."""
        with self._job() as job:
            given = self._input(X)
            latents = self._model.encode(job, self._read(job, given), None)
        return (
            given.results(dict(zip(self.get_feature_names_out(), latents.T, strict=True)))
            if given.is_frame
            else latents
        )

    def sample_latents(self, X: Any, draws: int, *, random_state: RandomState = None) -> NDArray[np.float32]:
        """Samples from each row's posterior, as [N, K, d]. Each has its own chain. `evia.to_arviz` converts them.

        Without a `random_state`, each call gives new draws, in a sequence that follows from the training seed.
        """
        with self._drawing_job("sample_latents", random_state) as job:
            return self._model.encode(job, self._read(job, self._input(X)), count("draws", draws, 65_535))

    def inverse_transform(self, X: Any) -> Any:
        """Decodes latents [N, d] to their expected data: images, or rows of the modelled columns."""
        with self._job() as job:
            given = Input(X, list(self.get_feature_names_out()))
            return self._made(self._model.decode(job, as_numbers(given.table, "the latents")), given)

    def reconstruct(self, X: Any) -> Any:
        """The posterior mean of the decoded data, in the form of X."""
        with self._job() as job:
            given = self._input(X)
            if self.kinds_:
                given.require_table()
            data = self._read(job, given)
            made = self._model.reconstruct(job, data)
        return self._filled(given, data, made) if isinstance(made, list) else made

    def sample(self, n_samples: int = 1, *, random_state: RandomState = None) -> Any:
        """Generates new data: rows of the modelled columns with observation noise, or images without it.

        Without a `random_state`, each call gives new draws, in a sequence that follows from the training seed.
        """
        with self._drawing_job("sample", random_state) as job:
            return self._made(self._model.sample(job, count("n_samples", n_samples)))

    def score_samples(self, X: Any) -> NDArray[np.float64]:
        """The log evidence of each row's observed cells. Unlike `AnomalyDetector`, it overrates training rows."""
        return self._evidence(X)

    def inpaint(self, X: Any, mask: Any = None, *, draws: int | None = None, return_std: bool = False) -> Any:
        """X with its masked and missing values filled by their posterior mean. The values under the mask are ignored.

        Parameters
        ----------
        mask : array, str or path, optional
            Non-zero at a hole. For images it is one [H, W] for all or [N, H, W], a file or folder of them, "block:16"
            or "pixels:0.25". For a table it is [D] or [N, D].
        draws : int, optional
            Return this many posterior samples instead of the mean: images as [N, K, ...], or a list of tables.
        return_std : bool, default False
            Also return each pixel's posterior standard deviation.
        """
        with self._job() as job:
            given = self._input(X)
            if return_std and (self.kinds_ or self.config_["network"] == "unet"):
                raise SettingError("a table's model and an inpainter give no `return_std`. Ask for `draws` instead")
            if self.kinds_:
                given.require_table()
                if mask is not None:
                    given.hide(mask)
                tables = self._fill(job, given, draws)
                return tables[0] if draws is None else tables
            mask = None if mask is None else path_or_numbers(mask, "the mask")
            wanted = None if draws is None else count("draws", draws, 65_535)
            mean, sd, completions = self._model.inpaint(job, self._read(job, given), mask, wanted)
        result = mean if completions is None else completions
        return (result, sd) if return_std else result

    def mend(self, photographs: StrPath, mask: Any) -> list[NDArray[Any]]:
        """Inpaints the images of a file or folder, upright and at their own size and bit depth. Only the holes change.

        The mask is as for `inpaint`, which gives images at the model's size.
        """
        with self._job() as job:
            data = self._read(job, self._input(photographs))
            return self._model.mend(job, data, path_or_numbers(mask, "the mask"))

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[np.object_]:
        """The latents' names: z1, z2 and so on."""
        self._check_input_features(input_features)
        return np.array([f"z{number + 1}" for number in range(self.config_["latent"])], dtype=object)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags
