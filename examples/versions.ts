// npm install semver
import { parse, satisfies, validRange } from 'semver';
import { BIGINT, BOOLEAN, constant, LIST, STRUCT, scalar, VARCHAR } from 'vgi-worker';

export const parseVersion = scalar({
  description: 'The parts of a semantic version, or NULL if the text is not one',
  examples: ["SELECT parse_version('v2.1.0-rc.1').minor"],
  args: { text: VARCHAR },
  returns: STRUCT({ major: BIGINT, minor: BIGINT, patch: BIGINT, prerelease: LIST(VARCHAR) }),
  compute({ text }) {
    const version = parse(text);
    if (!version) return null;
    const { major, minor, patch, prerelease } = version;
    return { major, minor, patch, prerelease: prerelease.map(String) };
  },
});

export const versionSatisfies = scalar({
  description: 'Whether a version is in an npm range, such as ^1.2',
  args: { version: VARCHAR, range: constant(VARCHAR) },
  returns: BOOLEAN,
  onBind({ args: { range } }) {
    if (validRange(range) === null) throw new Error(`${range} is not a range of versions`);
  },
  compute: ({ version, range }) => satisfies(version, range),
});
