"""What Android, iOS and React Native say. Source: ORT's js/react_native, and Android's linker."""

from ortdoctor.diagnose.signatures.symptom import signature

NATIVE_MODULE_ABSENT = signature(
    r"Cannot read property 'install' of (?:null|undefined)|jsiOnnxruntime\w{5,30} is not found"
    r"|OnnxruntimeJSIHelper\.install|Cannot read property 'loadModel' of|OrtApi is not initialized"
    r"|Native module method \"loadModelFromBlob\"|null is not an object \(evaluating '.{0,40}Onnxr"
    r"|null is not an object \(evaluating '.{0,150}\.(?:loadModel|install)",
    "the native module of onnxruntime-react-native is not linked into the app",
    "library-missing ort-not-installed",
    "",
    "Build the native app again after installing the package, and on iOS run pod install. Expo Go "
    "has no such module: use a development build with the package's config plugin.",
    needs_ort=True,
)
MODEL_NOT_REACHED = signature(
    r"Can't load (?:a )?model:? (?:No content provider|null(?!isnot)|.{0,150}ENOENT)"
    r"|No content provider: .{0,200}\.(?:onnx|ort)"
    r"|FileNotFoundException: [\w/.-]{1,200}\.onnx(?!r)",
    "the app cannot open the model at that path",
    "model-unreadable",
    "",
    "A bundled asset is no file. Copy the model to the app's own folder and pass its absolute "
    "path, or pass its bytes.",
)
ANDROID_LACKS_SYMBOL = signature(
    r"cannot locate symbol \"(?!OrtGetApiBase)(\w{1,120})\" referenced by "
    r"\"[^\"]{0,200}onnxruntime",
    "ORT needs the symbol {0}, which this Android or the app's libc++_shared.so lacks",
    "symbol-missing symbol-version-missing",
    "",
    "Use an Android at or above this ORT's minSdkVersion, or an older ORT. For a C++ symbol, ship "
    "the libc++_shared.so of the newest NDK that any library was built with.",
)
PAGES_OF_16_KB = signature(
    r"16 ?KB (?:page|device|align|compat|memory page)|aligned at 16 ?KB"
    r"|program alignment \(4096\) cannot be smaller",
    "a library of ORT's is not aligned for Android's 16 KB pages",
    "wrong-architecture no-build-available",
    "",
    "Upgrade ORT's Android package, or link your own build with -Wl,-z,max-page-size=16384.",
    needs_ort=True,
)
TWO_COPIES_IN_APP = signature(
    r"files found with path '[^']{0,60}onnxruntime|OS independent path '[^']{0,60}onnxruntime"
    r"|Duplicate class ai\.onnxruntime|conflicting names: onnxruntime",
    "two of the app's dependencies each bring a copy of ORT",
    "conflicting-packages several-orts",
    "",
    "Exclude ORT from one of them. Gradle's pickFirst works only if both want the same release.",
)
JAVA_HEAP_FULL = signature(
    r"java\.lang\.OutOfMemoryError|until OOM, target",
    "Java's heap ran out, as it does when a large model is read into a byte array",
    "out-of-memory",
    "",
    "Give createSession the model's path and not its bytes, and close each tensor and result.",
    needs_ort=True,
)
APPLE_REFUSES_FRAMEWORK = signature(
    r"onnxruntime[\w-]{0,20}\.framework.{0,120}(?:minimum OS Version|MinimumOSVersion)",
    "Apple refuses the minimum OS version that ORT's framework declares",
    "no-build-available release-bug",
    "",
    "Upgrade ORT, or set MinimumOSVersion in the framework's Info.plist to the app's own.",
)
NNAPI_FAILS = signature(
    r"ANEURALNETWORKS_(?:BAD|OP_FAILED|UNMAPPABLE|INCOMPLETE)",
    "Android's NNAPI refuses its part of the model",
    "model-node-fails",
    "",
    "Leave NNAPI out, and use the CPU or XNNPACK. NNAPI needs fixed shapes, and Android has "
    "deprecated it.",
)
CLASSES_SHRUNK = signature(
    r"JNI DETECTED ERROR IN APPLICATION: (?:java_class|mid) == null",
    "ORT's native code does not find a Java class or method, which R8 or ProGuard has removed",
    "ort-not-installed files-damaged crash-in-application",
    "",
    "Add the rule -keep class ai.onnxruntime.** {{ *; }}",
    needs_ort=True,
)
