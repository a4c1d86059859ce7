// Preloaded, this has libcurl report no built-in CA file or folder, as SUSE's build does.
#define _GNU_SOURCE
#include <curl/curl.h>
#include <dlfcn.h>
#include <stdarg.h>

#undef curl_easy_getinfo

CURLcode curl_easy_getinfo(CURL *easy, CURLINFO info, ...) {
  va_list arguments;
  va_start(arguments, info);
  void **result = va_arg(arguments, void **);
  va_end(arguments);
  if (info == CURLINFO_CAINFO || info == CURLINFO_CAPATH) {
    *result = NULL;
    return CURLE_OK;
  }
  CURLcode (*real)(CURL *, CURLINFO, ...) = dlsym(RTLD_NEXT, "curl_easy_getinfo");
  return real(easy, info, result);
}
