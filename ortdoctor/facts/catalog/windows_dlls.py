"""Which DLLs come with Windows. Names are in lower case."""

from __future__ import annotations

import re

# The usual content of HKLM\SYSTEM\CurrentControlSet\Control\Session Manager\KnownDLLs on
# Windows 10 and 11, and what those DLLs import. A running system is asked for its own list.
_KNOWN = """
    advapi32 clbcatq combase comdlg32 coml2 difxapi gdi32 gdiplus imagehlp imm32 kernel32 msctf
    msvcrt normaliz nsi ole32 oleaut32 psapi rpcrt4 sechost setupapi shcore shell32 shlwapi user32
    wldap32 ws2_32
"""
_IMPORTED_BY_KNOWN = "gdi32full kernelbase msvcp_win ntdll ucrtbase win32u"

# The parts of Windows that programs link to.
_WINDOWS = """
    acledit aclui activeds adsldpc advapi32 advpack amsi apphelp atl authz avicap32 avifil32
    avrt bcp47langs bcrypt bcryptprimitives bluetoothapis bthprops cabinet cfgmgr32 chakra
    cldapi clusapi combase comctl32 comdlg32 computecore comsvcs coremessaging coreuicomponents
    credui crypt32 cryptbase cryptdll cryptnet cryptsp cryptui cryptxml d2d1 d3d10 d3d10_1 d3d11
    d3d11on12 d3d12 d3d12core d3d8 d3d9 d3dcompiler_47 d3dscache davclnt dbgcore dbgeng dbghelp
    dciman32 dcomp ddraw devobj dhcpcsvc dhcpcsvc6 dinput dinput8 directmanipulation directml
    dnsapi dpapi dsound dsparse dsrole dwmapi dwrite dxcore dxgi dxilconv dxva2 elscore esent
    evr faultrep firewallapi fltlib fontsub fwpuclnt gdi32 gdi32full gdiplus glu32 hid hlink
    httpapi icu icuin icuuc ieframe iertutil imagehlp imm32 iphlpapi kerberos kernel32
    kernelbase ksuser ktmw32 loadperf logoncli lz32 magnification mapi32 mf mfcore mfplat mfplay
    mfreadwrite mfsensorgroup mi mlang mmdevapi mpr mprapi msacm32 msasn1 mscms mscoree msctf
    msdelta msdmo msftedit mshtml msi msimg32 mspatcha msvcp_win msvcp60 msvcrt msvfw32 mswsock
    msxml3 msxml6 ncrypt netapi32 netutils newdev ninput normaliz nsi ntdll ntdsapi ntmarta
    odbc32 odbccp32 ole32 oleacc oleaut32 oledlg olepro32 opengl32 pdh powrprof prntvpt profapi
    propsys psapi quartz qwave rasapi32 rasdlg resutils riched20 rometadata rpcrt4 rstrtmgr
    rtutils rtworkq samcli samlib schannel sechost secur32 security sensapi setupapi sfc shcore
    shdocvw shell32 shfolder shlwapi slc snmpapi srvcli sspicli sti sxs t2embed tapi32 tbs tdh
    traffic twinapi ucrtbase uiautomationcore urlmon user32 userenv usp10 uxtheme version
    virtdisk vssapi webauthn webservices websocket wer wevtapi wimgapi win32u
    windows.ai.machinelearning windows.storage windowscodecs winhttp wininet winmm winscard
    winspool winsta wintrust wintypes winusb wkscli wlanapi wldap32 wldp wmvcore wofutil ws2_32
    wscapi wsdapi wsock32 wtsapi32 xaudio2_8 xaudio2_9 xinput1_4 xinput9_1_0 xmllite xolehlp
    xpsprint
"""

# Put into System32 by a redistributable, by Visual Studio, or by a graphics driver.
_ADDED_TO_SYSTEM32 = re.compile(
    r"""( (msvc[pr]|vcruntime|vcomp|vcamp|vccorlib|concrt|mfcm?|libomp)\d+[\w.]* | ucrtbased
        | d3dx\d+_\d+ | d3dcompiler_\d+ | xinput1_\d
        | nvcuda | nvcuvid | nvml | nvapi(64)? | nvencodeapi(64)? | nvofapi(64)?
        | opencl | vulkan-1 | ze_loader | amdhip64(_\d+)?
        )\.dll""",
    re.VERBOSE,
)
# Visual C++ 2005 and 2008 install their runtimes side by side, where only a manifest leads.
_SIDE_BY_SIDE = re.compile(r"((msvc[mpr]|mfcm?|atl)[89]0u?|vcomp(90)?)\.dll")
_STORE_PYTHON = re.compile(
    r"[\\/]WindowsApps[\\/](PythonSoftwareFoundation\.Python\.[\d.]+)_(?:[^\\/]*_)?([^\W_]+)",
    re.IGNORECASE,
)
_PYTHON = re.compile(r"python3\d*t?(_d)?\.dll")


def _dlls(stems: str) -> frozenset[str]:
    return frozenset(f"{stem}.dll" for stem in stems.split())


IMPORTED_BY_KNOWN_DLLS = _dlls(_IMPORTED_BY_KNOWN)
KNOWN_DLLS = _dlls(_KNOWN) | IMPORTED_BY_KNOWN_DLLS
WINDOWS_DLLS = _dlls(_WINDOWS) | KNOWN_DLLS | {"winspool.drv", "bthprops.cpl"}


def is_api_set(name: str) -> bool:
    return name.lower().startswith(("api-", "ext-"))


def is_system_dll(name: str) -> bool:
    """Whether it belongs in System32, so that only the machine itself can show it missing."""
    name = name.lower()
    return name in WINDOWS_DLLS or is_api_set(name) or bool(_ADDED_TO_SYSTEM32.fullmatch(name))


def is_cpp_runtime(name: str) -> bool:
    """Whether the Visual C++ Redistributable supplies it. Debug builds, ending in d, it lacks."""
    return bool(re.fullmatch(r"(msvcp|vcruntime|vcomp|concrt)140(_\w*[^d])?\.dll", name.lower()))


def is_debug_runtime(name: str) -> bool:
    """Whether only Visual Studio supplies it."""
    pattern = r"((msvc[pr]|vcruntime|vcomp|concrt)1\d0(_\d)?d(_\w+)?|ucrtbased)\.dll"
    return bool(re.fullmatch(pattern, name.lower()))


def is_python_dll(name: str) -> bool:
    return bool(_PYTHON.fullmatch(name.lower()))


def is_side_by_side(name: str) -> bool:
    return bool(_SIDE_BY_SIDE.fullmatch(name.lower()))


def store_python_family(path: str) -> str | None:
    """The package's family name, for a path in the Microsoft Store's Python or its aliases."""
    match = _STORE_PYTHON.search(path)
    return f"{match[1]}_{match[2]}" if match else None
