"""The SQL views of what probes found."""

_THREADS = "(sample.block_x * sample.block_y * sample.block_z)"
_SITE = "site, pc, opcode, file, line"
_RECORD = f"launch, kernel, probe, name, record, label, {_SITE}, block, warp"

SCALED = "if(combine = 'sum' AND scale <> 1, round(value * scale)::BIGINT, value)"
"""A stored value, as it counts for a launch that has that `scale`."""

VIEWS = {
    "internal.probe_keys": f"""
        SELECT key, kernel, probe_id, probe, output, name, kind, combine, unit AS unit_kind, label,
            {_SITE}
        FROM stored.probe_keys
        JOIN stored.probe_outputs USING (output)
        JOIN (SELECT probe_id, probe FROM stored.probes) USING (probe_id)
        JOIN (SELECT kernel_id, kernel FROM stored.kernels) USING (kernel_id)
        LEFT JOIN (SELECT kernel_id, pc, opcode, file, line FROM stored.code)
            USING (kernel_id, pc)""",
    # Each launch of each probe, with the tally of its own or of its sample.
    "internal.probe_runs": f"""
        SELECT own.launch, kernel, own.probe_id, coalesce(own.tally, sampled.tally) AS tally,
            own.basis, coalesce(own.scale, 1) AS scale, {_THREADS} AS threads,
            own.basis IS NULL OR (
                own.scale = 1 AND {_THREADS} = shape.block_x * shape.block_y * shape.block_z
            ) AS has_units
        FROM stored.probe_launches own
        JOIN stored.launches shape USING (launch)
        JOIN stored.kernels USING (kernel_id)
        JOIN stored.launches sample ON sample.launch = coalesce(own.basis, own.launch)
        LEFT JOIN stored.probe_launches sampled
            ON sampled.launch = own.basis AND sampled.probe_id = own.probe_id""",
    "internal.probe_figures": """
        FROM stored.probe_values
        JOIN internal.probe_keys USING (key)
        JOIN (SELECT * EXCLUDE (kernel) FROM internal.probe_runs) USING (tally, probe_id)""",
    "probe_launches": """
        SELECT launch, kernel, probe, basis IS NOT NULL AS estimated, basis, scale
        FROM internal.probe_runs JOIN stored.probes USING (probe_id)""",
    "probe_counters": f"""
        SELECT launch, kernel, probe, name, label, bin, {_SITE},
            CASE WHEN has_units THEN unit // CASE unit_kind
                WHEN 'thread' THEN threads WHEN 'warp' THEN (threads + 31) // 32 ELSE 1 END
            END AS block,
            CASE WHEN has_units THEN CASE unit_kind
                WHEN 'thread' THEN unit % threads // 32
                WHEN 'warp' THEN unit % ((threads + 31) // 32) END
            END AS warp,
            CASE WHEN has_units AND unit_kind = 'thread' THEN unit % threads END AS thread,
            {SCALED} AS value, basis IS NOT NULL AS estimated
        FROM internal.probe_figures WHERE kind <> 'records'""",
    "probe_ratios": f"""
        SELECT launch, kernel, probe, name, numerator, denominator,
            numerator / nullif(denominator, 0) AS value, estimated
        FROM (
            SELECT launch, kernel, probe, ratios.name, basis IS NOT NULL AS estimated,
                sum(if(output = ratios.numerator, {SCALED}, 0))::BIGINT AS numerator,
                sum(if(output = ratios.denominator, {SCALED}, 0))::BIGINT AS denominator
            FROM internal.probe_figures JOIN stored.probe_ratios ratios USING (probe_id)
            WHERE output IN (ratios.numerator, ratios.denominator)
            GROUP BY ALL
        )""",
    "global_mem": """
        SELECT launch, bin AS slot, value::BIT::UBIGINT AS value
        FROM internal.probe_figures WHERE kind = 'array' AND basis IS NULL""",
    "probe_records": f"""
        SELECT {_RECORD}, mask
        FROM stored.probe_records JOIN internal.probe_keys USING (key) WHERE field = 0""",
    "probe_lanes": f"""
        SELECT {_RECORD}, lane, 32 * warp + lane AS thread, field_name AS field,
            CASE WHEN NOT is_real THEN bits END AS value,
            CASE WHEN is_real THEN bits::BIT::DOUBLE END AS real_value
        FROM (
            SELECT *, width * bit_count(mask & ((1::BIGINT << lane) - 1)) AS start,
                CASE WHEN width = 0 THEN base + lane * stride
                    ELSE xor(base, listed[start + 1:start + width]::BIT::BIGINT) END AS bits
            FROM (
                SELECT *, octet_length(listed) // bit_count(mask) AS width,
                    unnest(range(32)) AS lane
                FROM stored.probe_records
            )
            WHERE (mask >> lane) & 1 = 1
        )
        JOIN internal.probe_keys USING (key)
        LEFT JOIN (SELECT output, field, name AS field_name, is_real FROM stored.probe_fields)
            USING (output, field)""",
}
