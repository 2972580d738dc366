"""The driver's calls that come to warplens first. The build reads this file too."""

import re

WATCHED = re.compile(
    r"""cu(
        Module(Load(Data|DataEx|FatBinary)?|Unload|GetFunction)
      | Library(LoadData|LoadFromFile|Unload|GetKernel|GetModule)
      | Link(AddData|AddFile|Complete|Destroy)
      | Kernel(GetFunction|SetAttribute) | FuncSetAttribute
      | Launch(Kernel|KernelEx|CooperativeKernel|CooperativeKernelMultiDevice|Grid|GridAsync)?
      | Graph(Instantiate\w*|Launch|NodeSetEnabled|Exec(Destroy|Update|\w*NodeSet\w+))
      | CtxDestroy | DevicePrimaryCtx(Release|Reset)
    )""",
    re.VERBOSE,
)
"""Matches a family's whole name, which has no `_v2` or `_ptsz`."""
