"""The statistics of one column, which each site has in a file of its name."""

from pathlib import Path

from nvflare.app_common.abstract.statistics_spec import DataType, Feature, Statistics


class Ages(Statistics):
    def __init__(self, folder):
        super().__init__()
        self.folder = folder

    def initialize(self, fl_ctx):
        self.ages = list(map(float, Path(self.folder, fl_ctx.get_identity_name()).read_text().split()))

    def features(self):
        return {"train": [Feature("age", DataType.FLOAT)]}

    def count(self, dataset_name, feature_name):
        return len(self.ages)

    def sum(self, dataset_name, feature_name):
        return sum(self.ages)
