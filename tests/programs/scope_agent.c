/* A JVMTI agent that writes what the VM itself says is inlined at each pc of compiled code.
 *
 *   gcc -shared -fPIC -I$JDK/include -I$JDK/include/linux -o libscope_agent.so scope_agent.c
 *   java -agentpath:./libscope_agent.so=OUTPUT ...
 *
 * OUTPUT gets a line of JSON for each CompiledMethodLoad event. The methods of a pc come innermost first:
 *
 *   {"code": "0x7f..", "size": 96, "pcs": [{"pc": "0x7f..", "methods": [[CLASS, NAME, SIGNATURE]], "bcis": [7]}]}
 *
 * The code cache reuses its space, so of several lines for one `code` the last counts.
 */
#include <jvmti.h>
#include <jvmticmlr.h>
#include <stdio.h>
#include <string.h>

static FILE *output;

static void write_string(const char *text, size_t length) {
    fputc('"', output);
    for (size_t i = 0; i < length; i++) {
        unsigned char byte = text[i];
        if (byte < ' ' || byte == '"' || byte == '\\') {
            fprintf(output, "\\u%04x", byte);
        } else {
            fputc(byte, output);
        }
    }
    fputc('"', output);
}

/* A method whose class is gone is null. */
static void write_method(jvmtiEnv *jvmti, jmethodID method) {
    jclass holder;
    char *descriptor = NULL, *name = NULL, *signature = NULL;
    if ((*jvmti)->GetMethodDeclaringClass(jvmti, method, &holder) == JVMTI_ERROR_NONE
        && (*jvmti)->GetClassSignature(jvmti, holder, &descriptor, NULL) == JVMTI_ERROR_NONE
        && (*jvmti)->GetMethodName(jvmti, method, &name, &signature, NULL) == JVMTI_ERROR_NONE) {
        fputc('[', output);
        write_string(descriptor + 1, strlen(descriptor) - 2); /* Without the L and the semicolon. */
        fputs(", ", output);
        write_string(name, strlen(name));
        fputs(", ", output);
        write_string(signature, strlen(signature));
        fputc(']', output);
    } else {
        fputs("null", output);
    }
    (*jvmti)->Deallocate(jvmti, (unsigned char *)descriptor);
    (*jvmti)->Deallocate(jvmti, (unsigned char *)name);
    (*jvmti)->Deallocate(jvmti, (unsigned char *)signature);
}

static void write_pc(jvmtiEnv *jvmti, const PCStackInfo *info) {
    fprintf(output, "{\"pc\": \"%p\", \"methods\": [", info->pc);
    for (int depth = 0; depth < info->numstackframes; depth++) {
        fputs(depth ? ", " : "", output);
        write_method(jvmti, info->methods[depth]);
    }
    fputs("], \"bcis\": [", output);
    for (int depth = 0; depth < info->numstackframes; depth++) {
        fprintf(output, "%s%d", depth ? ", " : "", (int)info->bcis[depth]);
    }
    fputs("]}", output);
}

static void JNICALL on_load(jvmtiEnv *jvmti, jmethodID method, jint size, const void *code, jint map_length,
                            const jvmtiAddrLocationMap *map, const void *records) {
    flockfile(output);
    fprintf(output, "{\"code\": \"%p\", \"size\": %d, \"pcs\": [", code, (int)size);
    for (const jvmtiCompiledMethodLoadRecordHeader *header = records; header; header = header->next) {
        if (header->kind == JVMTI_CMLR_INLINE_INFO) {
            const jvmtiCompiledMethodLoadInlineRecord *record = (const void *)header;
            for (int i = 0; i < record->numpcs; i++) {
                fputs(i ? ", " : "", output);
                write_pc(jvmti, &record->pcinfo[i]);
            }
        }
    }
    fputs("]}\n", output);
    fflush(output); /* The process may be dumped at any time. */
    funlockfile(output);
}

/* Methods can't be named until the VM is up, so the events start then, with those for the code that exists. */
static void JNICALL on_init(jvmtiEnv *jvmti, JNIEnv *jni, jthread thread) {
    (*jvmti)->SetEventNotificationMode(jvmti, JVMTI_ENABLE, JVMTI_EVENT_COMPILED_METHOD_LOAD, NULL);
    (*jvmti)->GenerateEvents(jvmti, JVMTI_EVENT_COMPILED_METHOD_LOAD);
}

JNIEXPORT jint JNICALL Agent_OnLoad(JavaVM *vm, char *path, void *reserved) {
    jvmtiEnv *jvmti;
    jvmtiCapabilities capabilities = {.can_generate_compiled_method_load_events = 1};
    jvmtiEventCallbacks callbacks = {.VMInit = on_init, .CompiledMethodLoad = on_load};
    if (!path || !(output = fopen(path, "w"))) {
        fputs("scope_agent: give a file that can be written, as in -agentpath:LIB=OUTPUT\n", stderr);
        return JNI_ERR;
    }
    if ((*vm)->GetEnv(vm, (void **)&jvmti, JVMTI_VERSION_1_0) != JNI_OK
        || (*jvmti)->AddCapabilities(jvmti, &capabilities) != JVMTI_ERROR_NONE
        || (*jvmti)->SetEventCallbacks(jvmti, &callbacks, sizeof callbacks) != JVMTI_ERROR_NONE
        || (*jvmti)->SetEventNotificationMode(jvmti, JVMTI_ENABLE, JVMTI_EVENT_VM_INIT, NULL) != JVMTI_ERROR_NONE) {
        fputs("scope_agent: this VM does not report its compiled methods\n", stderr);
        return JNI_ERR;
    }
    return JNI_OK;
}
