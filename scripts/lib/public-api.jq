# Keeps what is public in a dump of swift-api-digester, which also lists `package` declarations.
walk(if type == "array" then map(select(type != "object" or (.isInternal != true and .kind != "Import"))) else . end)
| walk(if type == "object" then del(.mangledName) else . end)
| .ABIRoot.children |= map(
    select(.isExternal != true or (.children | length) > 0)
    | if .conformances then .conformances |= map(select(.name | IN("BaseTransport", "StatusFailure") | not)) else . end)
