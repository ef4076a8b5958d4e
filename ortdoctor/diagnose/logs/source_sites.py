"""The statements in ORT whose line numbers give its release away.

Each pattern takes in enough of the message to tell the statement from others in the same file. GCC
and Visual C++ spell the function differently.
"""

_FUNCTION = r"(?:onnxruntime::(?:python::)?)?"
_BINDING = r"onnxruntime_pybind_state\.cc:(\d{1,5}) "

SITES = {
    "CUDA is tried": rf"provider_bridge_ort\.cc:(\d{{1,5}}) {_FUNCTION}TryGetProviderInfo_CUDA",
    "a provider is loaded": r"provider_bridge_ort\.cc:(\d{1,5}) "
    r"onnxruntime::Provider(?:&|Library::Get)",
    "CUDA is not created": rf"{_BINDING}{_FUNCTION}CreateExecutionProvider\w+\] "
    "Failed to create CUDA",
    "CUDA_PATH is set": rf"{_BINDING}(?:std::unique_ptr<onnxruntime::IExecutionProvider>"
    rf"|{_FUNCTION}CreateExecutionProviderInstance CUDA_PATH)",
    "TensorRT is absent": rf"{_BINDING}(?:void )?{_FUNCTION}RegisterTensorRTPluginsAsCustomOps",
    "a node fails": rf"sequential_executor\.cc:(\d{{1,5}}) {_FUNCTION}ExecuteKernel\] Non-zero",
    "a session is prepared": r"inference_session\.cc:(\d{1,5}) [\w:<>]{0,120}operator \(\)\] "
    "Exception during initialization",
}
