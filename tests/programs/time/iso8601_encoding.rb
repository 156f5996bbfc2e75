p Time.utc(2000).iso8601.encoding
