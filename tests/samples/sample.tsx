import React from 'react';

interface Props {
  level: number;
}

// Shows how full the silo is.
export const Gauge: React.FC<Props> = ({ level }) => {
  return <meter value={level} />;
};

const Label = React.memo(({ level }: Props) => {
  return <b>{level}</b>;
});

export default function Panel() {
  return (
    <div>
      <Gauge level={3} />
    </div>
  );
}
