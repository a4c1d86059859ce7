// Typed forms of libcurl's variadic functions, which Swift cannot call.
#pragma once

#if !__has_include(<curl/curl.h>)
#error "Endpoint needs libcurl's headers: apt-get install libcurl4-openssl-dev"
#endif

#include <curl/curl.h>
#include <stdint.h>

#if LIBCURL_VERSION_NUM < 0x075100
#error "Endpoint needs libcurl 7.81 or later"
#endif

#define EP_EASY_SETTER(name, type) \
  static inline CURLcode name(CURL *easy, CURLoption option, type value) { \
    return curl_easy_setopt(easy, option, value); \
  }

EP_EASY_SETTER(ep_set_long, long)
EP_EASY_SETTER(ep_set_pointer, const void *)
EP_EASY_SETTER(ep_set_string, const char *)
EP_EASY_SETTER(ep_set_data_callback, curl_write_callback)
EP_EASY_SETTER(ep_set_seek_callback, curl_seek_callback)
EP_EASY_SETTER(ep_set_open_callback, curl_opensocket_callback)
EP_EASY_SETTER(ep_set_close_callback, curl_closesocket_callback)
EP_EASY_SETTER(ep_set_prereq_callback, curl_prereq_callback)
EP_EASY_SETTER(ep_set_resolver_callback, curl_resolver_start_callback)
EP_EASY_SETTER(ep_set_tls_callback, curl_ssl_ctx_callback)
EP_EASY_SETTER(ep_set_debug_callback, curl_debug_callback)

static inline CURLcode ep_set_offset(CURL *easy, CURLoption option, long long value) {
  return curl_easy_setopt(easy, option, (curl_off_t)value);
}

static inline CURLcode ep_set_blob(CURL *easy, CURLoption option, const void *bytes, size_t count) {
  struct curl_blob blob = {(void *)bytes, count, CURL_BLOB_COPY};
  return curl_easy_setopt(easy, option, &blob);
}

static inline long ep_get_long(CURL *easy, CURLINFO info) {
  long value = 0;
  return curl_easy_getinfo(easy, info, &value) == CURLE_OK ? value : 0;
}

static inline int64_t ep_get_uploaded_size(CURL *easy) {
  curl_off_t value = 0;
  return curl_easy_getinfo(easy, CURLINFO_SIZE_UPLOAD_T, &value) == CURLE_OK ? value : 0;
}

static inline char *ep_get_pointer(CURL *easy, CURLINFO info) {
  char *value = NULL;
  return curl_easy_getinfo(easy, info, &value) == CURLE_OK ? value : NULL;
}

static inline struct curl_slist *ep_get_list(CURL *easy, CURLINFO info) {
  struct curl_slist *value = NULL;
  return curl_easy_getinfo(easy, info, &value) == CURLE_OK ? value : NULL;
}

static inline CURLMcode ep_multi_set_long(CURLM *multi, CURLMoption option, long value) {
  return curl_multi_setopt(multi, option, value);
}

static inline int ep_multi_set_callbacks(
    CURLM *multi, curl_socket_callback socket, curl_multi_timer_callback timer, void *context) {
  return curl_multi_setopt(multi, CURLMOPT_SOCKETFUNCTION, socket) == CURLM_OK &&
         curl_multi_setopt(multi, CURLMOPT_SOCKETDATA, context) == CURLM_OK &&
         curl_multi_setopt(multi, CURLMOPT_TIMERFUNCTION, timer) == CURLM_OK &&
         curl_multi_setopt(multi, CURLMOPT_TIMERDATA, context) == CURLM_OK;
}

static inline CURLSHcode ep_share_sessions(CURLSH *share) {
  return curl_share_setopt(share, CURLSHOPT_SHARE, CURL_LOCK_DATA_SSL_SESSION);
}

static const size_t EP_WRITE_PAUSE = CURL_WRITEFUNC_PAUSE;
static const size_t EP_WRITE_ERROR = 0xFFFFFFFF;
static const size_t EP_READ_PAUSE = CURL_READFUNC_PAUSE;
static const size_t EP_READ_ABORT = CURL_READFUNC_ABORT;

// The library at run time may be newer or older than these headers, so these go by their numbers.
static const CURLoption EP_OPTION_PROTOCOLS = (CURLoption)181;
static const CURLoption EP_OPTION_QUICK_EXIT = (CURLoption)322;
static const CURLMoption EP_MULTI_QUICK_EXIT = (CURLMoption)21;
static const CURLINFO EP_INFO_CAINFO = (CURLINFO)(CURLINFO_STRING + 61);
static const CURLINFO EP_INFO_CAPATH = (CURLINFO)(CURLINFO_STRING + 62);
static const CURLcode EP_TOO_LARGE = (CURLcode)100;
