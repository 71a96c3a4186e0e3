from .distortion import convert_lambda as convert_lambda
from .distortion import worst_distortion as worst_distortion
from .grouping import grouping_bound as grouping_bound
from .grouping import grouping_report as grouping_report
from .grouping import lemma1_conditions as lemma1_conditions
from .kernel_learning import fit_kernels as fit_kernels
